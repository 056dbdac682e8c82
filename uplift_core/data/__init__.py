"""Reading files, the checked experiment table and the validation suites."""

import logging

# Importing Great Expectations logs some 200 lines on its own documentation, so this must come before any module does.
logging.getLogger("great_expectations._docs_decorators").setLevel(logging.WARNING)
