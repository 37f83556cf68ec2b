"""CSV and its dialects."""

from collections.abc import Iterator, Sequence
from itertools import chain

from betahat.io.blocks import CsvChunk, block_bytes, blocks
from betahat.io.conventions import Conventions
from betahat.io.layout import CsvLayout, find_layout
from betahat.io.options import Options
from betahat.io.storage import File, held
from betahat.io.table import TextTable


class Delimited(TextTable):
    def __init__(self, files: Sequence[File], options: Options) -> None:
        copies = held(files)
        self._files, self.small = copies or files, copies is not None
        layout = find_layout(self._files[0], options)
        super().__init__(layout.header, _conventions(layout, options))
        self._known = {0: (layout, self.conventions)}
        if not layout.file.compressed:
            self.expected_rows = sum(file.size for file in files) / layout.cell_bytes / len(self.header)
            self.expected_chunks = sum(file.size // block_bytes(layout) + 1 for file in files)

    def chunks(self) -> Iterator[CsvChunk]:
        for index, file in enumerate(self._files):
            file.check_unchanged()
            if index not in self._known:
                layout = find_layout(file, self.conventions.options)
                self._known[index] = layout, _conventions(layout, self.conventions.options)
            yield from blocks(*self._known[index])
            file.check_unchanged()


def _conventions(layout: CsvLayout, options: Options) -> Conventions:
    return Conventions.of(options, layout.separator, chain.from_iterable(layout.header.below))
