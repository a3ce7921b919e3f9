"""The settings that a user may change. They stand apart so that the command can show them without heavy imports."""

METHOD = "seen"
MAX_ERROR = 0.2  # the thesis's bound on wrong gold clicks. A worker who is as seldom right has swapped the buttons
THRESHOLD = 0.6  # on the probability map: the best on COCO objects. The thesis, whose map is sparser, took 0.7
