"""What a file is, by its first bytes. Its name may mislead, and many files have none."""

import re
from dataclasses import dataclass

HEAD_BYTES = 512


@dataclass(frozen=True)
class Format:
    name: str
    """As in "the file is ..."."""
    way_out: str | None = None
    """What to do instead, if it cannot be read."""

    def __str__(self) -> str:
        return self.name


TEXT, WORKBOOK = Format("delimited text"), Format("a workbook")
PARQUET, JSON = Format("Parquet"), Format("JSON")
FEATHER, ARROW_STREAM = Format("Feather"), Format("an Arrow stream")
STATA, SPSS, SPSS_PORTABLE = Format("a Stata file"), Format("an SPSS file"), Format("an SPSS portable file")
SAS, SAS_TRANSPORT = Format("a SAS file"), Format("a SAS transport file")
ZIP = Format("a zip archive")
GZIP, BZIP2, XZ = (Format(f"compressed by {program}") for program in ("gzip", "bzip2", "xz"))

_UNPACK = "Unpack it, and give the table's own file."
_COPY = "Copy its table into a spreadsheet, and save that as .xlsx or CSV."
_FROM_R = 'and write the table with write.csv(table, "table.csv", row.names = FALSE).'
_OFFICE = Format("a document, not a workbook", _COPY)
_NUMPY = Format("a NumPy file", "Load it with numpy.load, and pass a mapping from names to its arrays.")
_SAS = b"\0" * 12 + b"\xc2\xea\x81"

_SIGNATURES = {
    rb"PAR1(?![\t-~]{8})": PARQUET,
    rb"PK(\x03\x04|\x05\x06|\x07\x08)": ZIP,
    rb"\xd0\xcf\x11\xe0": WORKBOOK,
    rb"\x1f\x8b": GZIP,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": BZIP2,
    rb"\xfd7zXZ\0": XZ,
    rb"ARROW1\0": FEATHER,
    rb"\xff\xff\xff\xff...\0": ARROW_STREAM,
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": STATA,
    rb"\$FL[23]@\(#\)": SPSS,
    rb".{40}ASCII SPSS PORT FILE": SPSS_PORTABLE,
    _SAS + b"\x60": SAS,
    rb"HEADER RECORD\*{7}LIB": SAS_TRANSPORT,
    # A header may start with a bracket too, as in "[id],[x]".
    rb'(\xef\xbb\xbf)?\s*(\[\s*)*\{\s*("([^"\\]|\\.)*"\s*:|\})|(\xef\xbb\xbf)?\s*\[\s*(\[|\]\s*$)': JSON,
    rb'\xff\xfe(\[\0(\s\0)*)?\{\0(\s\0)*"': JSON,  # in UTF-16, as PowerShell writes it
    rb'\s*((```|//|/\*)[^\n]*\n\s*)+(\[\s*)?\{\s*"': Format(
        "JSON below a comment or a Markdown fence", "Delete the lines that are not JSON."
    ),
    _SAS + b"\x63": Format("a SAS catalogue of formats", "Give the .sas7bdat file that it goes with."),
    rb"\*\*COMPRESSED\*\*": Format("a SAS CPORT file", "Restore it with PROC CIMPORT, and give the result."),
    rb".{8}ENCRYPTEDSAV": Format("an encrypted SPSS file", "Save it from SPSS without a password."),
    rb"RD[XAB][23]\n": Format("an R workspace (.RData)", f"In R, load() it, {_FROM_R}"),
    rb"[XB]\n\0\0\0[\x02\x03]|A\n[23]\n\d{6}\n\d{6}\n": Format(
        "an R object (.rds)", f"In R, read it with readRDS(), {_FROM_R}"
    ),
    rb"SQLite format 3\0": Format(
        "an SQLite database", "Query it with polars.read_database and pass the frame, or export CSV."
    ),
    rb".{8}DUCK.\0\0\0": Format(
        "a DuckDB database", "Pass duckdb.connect(path).table(name) as the data, or export Parquet."
    ),
    rb"\0\x01\0\0Standard (Jet|ACE) DB": Format("an Access database", "Export the table as .xlsx or CSV."),
    rb"%PDF-": Format("a PDF document", _COPY),
    rb"\{\\rtf": Format("a rich text document", _COPY),
    rb"(?i:(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
    rb"<(!doctype html|html|head|meta|body|table)[\s>](?!\s*[,;]))": Format(
        "a web page (HTML)",
        "If it was meant as a download, fetch the raw file. If it shows the table, open it in a spreadsheet "
        "and save it as .xlsx or CSV.",
    ),
    rb"(\xef\xbb\xbf)?\s*<\?xml": Format("XML", "Open it in a spreadsheet, and save it as .xlsx or CSV."),
    rb"version https://git-lfs": Format("a Git LFS pointer", "Fetch the file itself with git lfs pull."),
    rb"7z\xbc\xaf\x27\x1c": Format("a 7-Zip archive", _UNPACK),
    rb"Rar!\x1a\x07": Format("a RAR archive", _UNPACK),
    rb".{257}ustar(\0|  \0)": Format("a tar archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": Format("compressed by Zstandard", _UNPACK),
    rb"\x04\x22\x4d\x18": Format("compressed by LZ4", _UNPACK),
    rb"MATLAB \d\.\d MAT-file": Format(
        "a MATLAB file", "In MATLAB, save the table with writetable; or pass scipy.io.loadmat's arrays."
    ),
    rb"\x89HDF\r\n": Format("an HDF5 file", "Load it with pandas.read_hdf or h5py, and pass the columns."),
    rb"CDF[\x01\x02\x05]": Format("a NetCDF file", "Load it with xarray, and pass its to_dataframe()."),
    rb"\x80([\x02\x03][c}\](]|[\x04\x05]\x95)": Format(
        "a Python pickle, which can run code when it is opened",
        "If you trust it, load it with pandas.read_pickle and pass the frame.",
    ),
    rb"\x93NUMPY": _NUMPY,
    rb"FEA1..\0|FEA1\0": Format("Feather of version 1", "Save it again with a current pyarrow or R arrow."),
    rb"Obj\x01": Format("an Avro file", "Load it with polars.read_avro, and pass the frame."),
    rb"ORC[\0-\x08\x0a-\x1f].*\0": Format("an ORC file", "Load it with pyarrow.orc, and pass the table."),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": Format("a picture", "Give the file that the table came from."),
    # No encoding of text has so many zeros in a row.
    rb"(?![\t-~]{8}).*\0{6}": Format("a binary file of some other program", "Export its table as CSV."),
}
_ANY = re.compile(b"|".join(b"(?P<_%d>%s)" % numbered for numbered in enumerate(_SIGNATURES)), re.DOTALL)
_IN_ZIP = {
    r"(?i)xl[/\\]workbook\.(xml|bin)|META-INF/manifest\.xml": WORKBOOK,
    r"Index/Document\.iwa": Format(
        "an Apple Numbers document", "In Numbers, choose File, Export To, and then Excel or CSV."
    ),
    r"word/document\.xml|ppt/presentation\.xml": _OFFICE,
    r"xdata\.json": Format("a jamovi or JASP file", "Export its data as CSV or .sav."),
    r"[^/]*\.npy": _NUMPY,
}


def format_of(head: bytes) -> Format:
    """Whatever has no signature is text, in some encoding."""
    found = _ANY.match(head)
    return list(_SIGNATURES.values())[int(str(found.lastgroup)[1:])] if found else TEXT


def format_in_zip(members: list[str]) -> Format:
    """Many programs' own files are zip archives."""
    kinds = (kind for pattern, kind in _IN_ZIP.items() if any(re.fullmatch(pattern, m) for m in members))
    return next(kinds, ZIP)
