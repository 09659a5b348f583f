"""Write the peers' errors, which notebook 07 reads, to data/recorded. `make record` runs this."""

import argparse
from pathlib import Path

import odvlab
from benchmarks.peers import peer_errors
from odvlab.reproduce.runs import find_databases
from odvlab.resources import bundled

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds feret, pie, ar and yaleb")
    parser.add_argument(
        "only", nargs="*", default=["feret", "pie", "ar", "yaleb"], help="the databases to record"
    )
    arguments = parser.parse_args()
    for name, path in find_databases(arguments.data.expanduser()).items():
        if name in arguments.only:
            odvlab.Results(bundled("data/recorded")).run(peer_errors, odvlab.load_faces(path))
            print(f"Recorded the peers on {name}", flush=True)
