from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other():
    """Imports inside functions and under TYPE_CHECKING count too. A cycle raises, naming its files."""
    graph = grimp.build_graph("fistool", cache_dir=None)
    order = TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules})
    assert set(order.static_order()) == graph.modules
