"""`odvlab compare`: from folders of faces to tables and figures for a paper."""

import argparse
import hashlib
import shutil
import warnings
from collections import Counter
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import make_pipeline

import odvlab
from odvlab.commands.destination import Destination
from odvlab.commands.method_names import parse_method
from odvlab.datasets.audit import Audit, audit
from odvlab.datasets.faceset import FaceSet
from odvlab.datasets.loading import load_faces
from odvlab.datasets.sources import inputs_of
from odvlab.evaluation import protocols
from odvlab.evaluation.arguments import checked_sizes
from odvlab.evaluation.comparison import DEFAULT_METHODS, compare
from odvlab.evaluation.corruptions import Block, Corruption, Noise, Roll, Shift
from odvlab.evaluation.summary import summarize
from odvlab.files import OutputFolder
from odvlab.report.export import EXPORTED, exported_files, paper_tables, readable, to_csv
from odvlab.report.faces import contact_sheet
from odvlab.report.style import as_pdf, dataset_title
from odvlab.report.tables import varying

CONTROL = "Control: face blanked"

_PROTOCOLS: dict[str, Any] = {
    "halves": protocols.Halves,
    "per-person": protocols.PerPerson,
    "leave-one-out": protocols.LeaveOneConditionOut,
    "by-column": protocols.ByColumn,
    "unseen-people": protocols.UnseenPeople,
    "open-set": protocols.OpenSet,
}
_READING_OPTIONS = ("pattern", "exclude", "size", "shape", "images", "people")
_PROTOCOL_OPTIONS = ("n", "column", "gallery", "probe", "repeats", "seed")
_CORRUPTIONS = {
    "block": (Block, "cover these shares of each probe, such as 0.1 0.2"),
    "noise": (Noise, "add noise of these standard deviations, such as 0.05 0.1"),
    "shift": (Shift, "move each probe by these shares of its width"),
    "roll": (Roll, "turn each probe by these angles, in degrees"),
}
_EYES: dict[str, str | bool] = {"given": True, "opencv": "opencv", "ignore": False}
_RANDOM_REPEATS = 5
_AUDIT_FILES = ("images.csv", "audit.csv", "faces.pdf")
_ALL_FILES = (*_AUDIT_FILES, *EXPORTED, "run.txt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    kinds = "a folder, archive, manifest or array file, or orl or rendered; give several for a study"
    parser.add_argument("paths", nargs="+", metavar="PATH", help=kinds)
    add = parser.add_argument_group("reading").add_argument
    sides: dict[str, Any] = {"nargs": 2, "type": int, "metavar": ("HEIGHT", "WIDTH")}
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--pattern", help='how files are named, such as "{person}_{condition}"')
    add("--exclude", **several, default=[], metavar="WILDCARD", help="files or folders to leave out")
    add("--size", **sides, help="resize or align to this size")
    add("--shape", **sides, help="the size of the flattened pictures in an array file")
    add("--images", **several, default=[], metavar="NAME", help="the variables or column with the images")
    add("--people", **several, default=[], metavar="NAME", help="the variables or column with the people")
    add(
        "--eyes", choices=_EYES, default="given", help="align by given eyes (default), also find them, or not"
    )
    add("--clean", action="store_true", help="leave out blanks, copies and people with too few images")
    add("--audit-only", action="store_true", help="stop after the audit and the contact sheet")

    add = parser.add_argument_group("methods").add_argument
    example = 'such as ODV "TanTriggs+Eigenfaces(n_components=40)" my_module:MyMethod'
    add("--methods", **several, metavar="METHOD", help=f"{example} (default: {' '.join(DEFAULT_METHODS)})")
    add("--sizes", **several, type=_size, metavar="VECTORS", help="numbers of vectors, such as 5 20 own")
    add("--against", metavar="METHOD", help="the method to test the others against (default: the first)")
    add("--no-control", action="store_true", help="do not run Eigenfaces with the face blanked out")

    add = parser.add_argument_group("splits").add_argument
    add("--protocol", choices=_PROTOCOLS, help="default: halves, or per-person with --n")
    add("--n", **several, type=int, help="gallery images of each person, such as 2 3 4 5")
    add("--column", help="for leave-one-out (default: condition) and by-column")
    add("--gallery", **several, metavar="VALUE", help="for by-column: the values to enrol")
    add("--probe", **several, metavar="VALUE", help="for by-column: the values to probe with")
    add("--repeats", type=int, help=f"random splits (default: {_RANDOM_REPEATS})")
    add("--seed", type=int, help="of the splits and the corruptions (default: 0)")

    add = parser.add_argument_group("corruptions of the probes").add_argument
    for name, (_, effect) in _CORRUPTIONS.items():
        add(f"--{name}", **several, type=float, metavar="LEVEL", help=effect)

    add = parser.add_argument_group("running").add_argument
    add("--output", type=Path, metavar="FOLDER", help="default: results/compare/NAME-PROTOCOL")
    add("--jobs", type=int, help="splits to run at once (default: one for each core, if the run is long)")
    add("--scheduler", metavar="ADDRESS", help="run the splits on this dask.distributed cluster")


def run(arguments: argparse.Namespace) -> None:
    """Check the options, audit the faces, compare the methods, and write the results."""
    arguments.protocol = arguments.protocol or ("per-person" if arguments.n else "halves")
    corruptions = _corruptions(arguments)
    study = _protocols(arguments, has_corruptions=bool(corruptions))
    checked_sizes(arguments.sizes)
    methods = {text: parse_method(text) for text in arguments.methods or DEFAULT_METHODS}
    if arguments.against not in (None, *methods):
        raise ValueError(f"--against must be one of the methods: {', '.join(methods)}.")
    if arguments.output:
        OutputFolder(arguments.output, arguments.paths)  # Refused before a slow reading.

    reading = {name: getattr(arguments, name) for name in _READING_OPTIONS}
    loaded = {path: load_faces(path, eyes=_EYES[arguments.eyes], **reading) for path in arguments.paths}
    destination = _destination(arguments, loaded)
    destination.folder().check(_AUDIT_FILES if arguments.audit_only else _ALL_FILES)
    fewest = max(arguments.n or [1]) + 1
    audits = {name: audit(faces, min_images=fewest) for name, faces in _named(loaded).items()}
    findings = "\n\n".join(map(repr, audits.values()))
    print(findings, flush=True)
    if arguments.audit_only:
        _require_no_other_results(destination.folder(), audits)
        _write(destination, _audit_files(audits), stale=_AUDIT_FILES)
        return

    sets = {name: _usable(each, study, arguments.clean) for name, each in audits.items()}
    if all(faces.images.ndim == 3 for faces in sets.values()) and not arguments.no_control:
        methods[CONTROL] = make_pipeline(odvlab.BlankFace(), odvlab.Eigenfaces())
    options = {"sizes": arguments.sizes, "corruptions": corruptions, "scheduler": arguments.scheduler}
    with destination.checkpoints() as checkpoints, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Audit of")  # It was printed above.
        table = compare(sets, methods, study, n_jobs=arguments.jobs, checkpoints=checkpoints, **options)
        ran = set(table["method"][table["error"] == ""])
        summary = summarize(table, arguments.against if arguments.against in ran else None)
        text = _as_text(summary, sets, study)
        print(f"\n{text}", flush=True)
        if ran - {CONTROL}:
            record = {"run.txt": f"{findings}\n\n{text}\n\n{_hashes(audits, sets)}"}
            _write(destination, _audit_files(audits) | exported_files(table, summary) | record, _ALL_FILES)
    if not ran - {CONTROL}:
        raise ValueError("No method could run. The reasons are above.")


def _size(text: str) -> int | None:
    if text != "own" and not text.isdecimal():
        raise argparse.ArgumentTypeError(
            f"give whole numbers, or own for a method's own setting, not {text!r}"
        )
    return None if text == "own" else int(text)


def _corruptions(arguments: argparse.Namespace) -> list[Corruption]:
    given = {kind: getattr(arguments, name) for name, (kind, _) in _CORRUPTIONS.items()}
    return [kind(levels, seed=arguments.seed or 0) for kind, levels in given.items() if levels]


def _protocols(arguments: argparse.Namespace, has_corruptions: bool) -> list[protocols.Protocol]:
    """The protocol, once for each gallery size."""
    kind = _PROTOCOLS[arguments.protocol]
    given = {name: value for name in _PROTOCOL_OPTIONS if (value := getattr(arguments, name)) is not None}
    defaults = {field.name: field.default for field in fields(kind)}
    if has_corruptions and "seed" not in defaults:
        given.pop("seed", None)
    for name in _PROTOCOL_OPTIONS:
        if name in given and name not in defaults:
            raise ValueError(f"--protocol {arguments.protocol} takes no --{name}. Choose another --protocol.")
        if name not in given and defaults.get(name) is MISSING:
            raise ValueError(f"--protocol {arguments.protocol} needs --{name}.")
    if "repeats" in defaults and (kind is not protocols.ByColumn or "n" in given):
        given.setdefault("repeats", _RANDOM_REPEATS)
    return [kind(**given | {"n": n}) for n in sorted(set(given["n"]))] if "n" in given else [kind(**given)]


def _destination(arguments: argparse.Namespace, loaded: dict[str, FaceSet]) -> Destination:
    """Two runs are the same if they differ only in how they are run."""
    ignored = ("paths", "output", "jobs", "scheduler")
    options = {name: value for name, value in vars(arguments).items() if name not in ignored}
    inputs = [place for path, faces in loaded.items() for place in inputs_of(path, faces)]
    data = [faces.fingerprint for faces in loaded.values()]
    identity = repr((sorted(options.items()), [str(place.resolve()) for place in inputs], data))
    names = "+".join(faces.name for faces in loaded.values())[:60]
    name = f"{names}-{'audit' if arguments.audit_only else arguments.protocol}"
    return Destination(arguments.output, inputs, name, hashlib.sha256(identity.encode()).hexdigest()[:10])


def _named(loaded: dict[str, FaceSet]) -> dict[str, FaceSet]:
    """The sets by name, and those that share a name by their paths."""
    names = {}
    for path, faces in loaded.items():
        # Tables spell "yaleb" as Yale B, which the extended database is not.
        is_variant = faces.database and faces.database.title != dataset_title(faces.name)
        names[path] = faces.database.title if faces.database and is_variant else faces.name
    counts = Counter(names.values())
    return {name if counts[name] == 1 else path: loaded[path] for path, name in names.items()}


def _usable(findings: Audit, study: list[protocols.Protocol], clean: bool) -> FaceSet:
    """The faces to compare on, or an error before any fit."""
    faces, found = findings.faces, set(findings.table["finding"])
    if clean:
        faces = findings.cleaned()
        print(f"--clean keeps {len(faces):,} of {len(findings.faces):,} images of {faces.name}.")
    elif "blank" in found:
        raise ValueError(f"{faces.name}: No method takes blank images. Remove them, or add --clean.")
    try:
        for protocol in study:
            protocol.split(faces)
    except ValueError as error:
        remedy = " --clean leaves out those with too few." if "too few images" in found and not clean else ""
        raise ValueError(f"{faces.name}: {error}{remedy}") from error
    return faces


def _audit_files(audits: dict[str, Audit]) -> dict[str, str | bytes]:
    """Every image with its labels, the findings, and a contact sheet for each set of pictures."""

    def joined(tables: dict[str, pd.DataFrame]) -> str:
        return to_csv(
            pd.concat(tables, names=["dataset"]).droplevel(1) if len(tables) > 1 else tables.popitem()[1]
        )

    sets = {name: findings.faces for name, findings in audits.items()}
    files: dict[str, str | bytes] = {
        "images.csv": joined({name: _listing(faces) for name, faces in sets.items()}),
        "audit.csv": joined({name: findings.table for name, findings in audits.items()}),
    }
    sheets = [contact_sheet(faces) for faces in sets.values() if faces.images.ndim == 3]
    return files | {"faces.pdf": as_pdf(sheets, dpi=150)} if sheets else files


def _listing(faces: FaceSet) -> pd.DataFrame:
    labels = pd.DataFrame({"image": range(len(faces)), "file": faces.files, "person": faces.people})
    return pd.concat([labels, faces.meta.rename(columns={name: f"meta.{name}" for name in labels})], axis=1)


def _hashes(audits: dict[str, Audit], sets: dict[str, FaceSet]) -> str:
    lines = []
    for name, faces in sets.items():
        lines.append(f"Data SHA-256: {faces.fingerprint}" + (f" ({name})" if len(sets) > 1 else ""))
        if audits[name].faces.fingerprint != faces.fingerprint:
            lines.append(f"Before --clean: {audits[name].faces.fingerprint}")
    return "\n".join(lines) + "\n"


def _require_no_other_results(folder: OutputFolder, audits: dict[str, Audit]) -> None:
    """An audit beside the results of other faces would be taken for theirs."""
    if written := set(folder.written()) & {*EXPORTED, "run.txt"}:
        record = (folder.path / "run.txt").read_text(encoding="utf-8") if "run.txt" in written else ""
        are_these = all(findings.faces.fingerprint in record for findings in audits.values())
        if not are_these or record.count("Data SHA-256:") != len(audits):
            raise ValueError(f"{folder.path} holds the results of other faces. Choose another --output.")


def _write(destination: Destination, files: dict[str, str | bytes], stale: tuple[str, ...]) -> None:
    print(f"\nWrote {', '.join(files)} to {destination.write(files, stale)}")


def _as_text(summary: pd.DataFrame, sets: dict[str, FaceSet], study: list[protocols.Protocol]) -> str:
    images = " and ".join(f"{len(faces):,} images of {name}" for name, faces in sets.items())
    lines = [f"{', '.join(map(str, study))} on {images}."]
    if summary["splits"].any() and varying(summary):
        lines += [f"\n{table!r}" for table in paper_tables(summary).values()]
        lines.append("\nsummary.md has the intervals, the other rates and the times.")
    elif summary["splits"].any():
        lines[0] += " Brackets hold 95% intervals."
        width = shutil.get_terminal_size((160, 24)).columns
        shown = readable(summary[summary["splits"] > 0]).drop(columns="Error", errors="ignore")
        lines.append(shown.rename_axis(None).to_string(line_width=width))
    failed = summary[summary["error"] != ""].reset_index()
    for row in failed.drop_duplicates(["dataset", "method", "error"]).itertuples():
        lines.append(f"{row.method}{f' on {row.dataset}' if len(sets) > 1 else ''}: {row.error}")
    if CONTROL in summary.index:
        chances = [100 / len(set(faces.people[study[0].split(faces)[0].gallery])) for faces in sets.values()]
        guessing = " and ".join(f"{chance:.1f}%" for chance in chances)
        lines.append(f"The control sees only each picture's border. Guessing scores {guessing}.")
    return "\n".join(lines)
