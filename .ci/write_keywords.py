"""Prints ngramlm/api/keywords.py, which declares the shared keyword arguments for type checkers and editors."""

import re
from importlib import import_module

from ngramlm.readers.sources import Source
from ngramlm.util.types import Path

print('''"""For type checkers. `make keywords` writes this from the declarations of the settings; do not edit it."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from ngramlm.readers.sources import Source
from ngramlm.util.types import Path
''')
classes = {}
for module in ("options", "estimating", "neural"):
    for name, keywords in vars(import_module(f"ngramlm.api.{module}")).items():
        if re.fullmatch("[A-Z]+", name) and isinstance(keywords, dict):
            bases, remaining = [], dict(keywords)
            for base in sorted(classes, key=lambda base: -len(classes[base])):
                if classes[base].items() <= keywords.items() and classes[base].keys() & remaining.keys():
                    bases.append(base)
                    remaining = {key: value for key, value in remaining.items() if key not in classes[base]}
            print(f"class {name.title()}({', '.join(bases) or 'TypedDict'}, total=False):")
            for keyword in remaining.values():
                annotation = keyword.type.__name__ if isinstance(keyword.type, type) else str(keyword.type)
                annotation = annotation.replace(str(Source), "Source").replace(str(Path), "Path")
                print(f"    {keyword.name}: {re.sub(r'(typing|collections.abc)[.]', '', annotation)}")
            if not remaining:
                print("    pass")
            classes[name.title()] = keywords
