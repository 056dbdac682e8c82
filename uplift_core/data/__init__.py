"""Reading files, the checked experiment table and the validation suites."""
