"""What `ortune convert` starts. Any Python 3 must be able to parse this file."""

import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("it is Python " + sys.version.split()[0] + ", and 3.10 or later is needed")

from ortune_convert.main import main

main(*sys.argv[1:])
