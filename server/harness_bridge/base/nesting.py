"""How deeply JSON from outside may nest. Validators recurse, and would run out of stack."""

MAX_DEPTH = 100
_CONTAINERS = (dict, list, tuple)


def is_too_deep(value: object) -> bool:
    """Whether it has over `MAX_DEPTH` levels of objects and arrays, or holds itself."""
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = {
            id(child): child
            for node in level
            if isinstance(node, _CONTAINERS)
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, _CONTAINERS)
        }
        if not inner:
            return False
        level = list(inner.values())
    return True
