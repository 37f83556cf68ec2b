"""What every command does before its own work."""

from collections import Counter
from typing import Any

import click

from betahat.cli.output import check_outputs_differ
from betahat.errors import naming_flags


class Command(click.Command):
    """Refuses an option that would be dropped, and has messages name its flags instead of keywords."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            # click would keep the last value.
            if (
                count > 1
                and isinstance(option, click.Option)
                and not (option.multiple or ctx.resilient_parsing)
            ):
                names = " / ".join([*option.opts, *option.secondary_opts])
                ctx.fail(f"{names} is given {'twice' if count == 2 else f'{count} times'}. Give it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        check_outputs_differ()
        with naming_flags(self._flags()):
            return super().invoke(ctx)

    def _flags(self) -> dict[str, str]:
        """A keyword is the name of an option's value, as `names` is for --name, or of any of its flags."""
        flags: dict[str, str] = {}
        for option in self.params:
            if isinstance(option, click.Option):
                long = [flag for flag in option.opts if flag.startswith("--")]
                spelt = {flag[2:].replace("-", "_"): flag for flag in long}
                flags = spelt | flags | {option.name or "": spelt.get(option.name or "", long[0])}
        return flags
