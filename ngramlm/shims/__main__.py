import sys

from ngramlm.cli import process
from ngramlm.shims.main import invoke

process.run_main(lambda: invoke(sys.argv[1], sys.argv[2:]))
