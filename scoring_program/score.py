"""What Codabench and CodaLab run: python3 score.py INPUT OUTPUT.

This file must still parse on the platforms' old default images, to say which one it needs.
"""

import sys

IMAGE = "codalab/codalab-legacy:py312"


def main() -> int:
    if sys.version_info < (3, 11):
        sys.stderr.write(
            "The scorer needs Python 3.11 or newer. Organizers: set the competition's "
            "Docker image to " + IMAGE + ".\n"
        )
        return 2
    if len(sys.argv) != 3:
        sys.stderr.write("Usage: score.py INPUT OUTPUT, where INPUT holds ref/ and res/.\n")
        return 2
    from pathlib import Path

    from fairverify.scoring.job import run

    return run(Path(sys.argv[1]), Path(sys.argv[2]))


if __name__ == "__main__":
    sys.exit(main())
