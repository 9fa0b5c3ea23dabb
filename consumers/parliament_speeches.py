"""Tell a speaker's party from a speech, before and after the government changes.

    streamadj feed --demo 20000 --topic speeches
    python consumers/parliament_speeches.py

A speech is {"id", "time", "text", "author", "governing"}. Its "party" comes with it, or later on the same topic as
{"id", "party"}. The environment overrides any setting, as in STREAMADJ_BOOTSTRAP=broker:9092.
"""

import sys

from streamadj.cli import main

SETTINGS = "--name parliament --messages speeches --label party --confounder governing --keep author --horizon 365d"

if __name__ == "__main__":
    main(["consume", *SETTINGS.split(), *sys.argv[1:]])
