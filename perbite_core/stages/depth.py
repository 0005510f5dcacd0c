"""x"""


class Depths: ...
