from bbb.steps import PlainStep


def fuse(plain: PlainStep, fused: bool | None) -> PlainStep:
    return plain
