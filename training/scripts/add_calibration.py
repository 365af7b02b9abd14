"""Make a file from `prostep calibrate` the calibration that a verifier adapter comes with."""

import argparse
import sys
from pathlib import Path

from prostep.adapters import find_adapter, write_manifest
from prostep.calibration import Calibration
from prostep.roles import make_verifier
from prostep.verifiers.checks import STEP_FORMAT

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapter", type=Path)
    parser.add_argument("calibration", type=Path)
    arguments = parser.parse_args()
    adapter, fitted = find_adapter(arguments.adapter, "verifier", STEP_FORMAT), Calibration.load(arguments.calibration)
    if fitted.verifier != (name := make_verifier(arguments.adapter).name):
        sys.exit(f"{arguments.calibration} was fitted for {fitted.verifier}, not for {name}")
    write_manifest(adapter.folder, **{**adapter.manifest, "calibration": fitted.to_dict()})
