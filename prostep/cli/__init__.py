from prostep.cli.common import run as main
