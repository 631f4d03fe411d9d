from rig.language.kinds import StepKinds
from rig.models.documents import Document
from sequences.library import shipped_library

KINDS = StepKinds()
LIBRARY = shipped_library(KINDS)


def sequence_of(written):
    return LIBRARY.build(Document("", written), {})
