import numpy as np

from wikilinker.utils.arrays import save_arrays
from wikilinker.utils.delta_arrays import DeltaMatrix, DeltaRaggedArray, create_shard_block


def create_block(values_by_id):
    return np.array(list(values_by_id)), np.array([[value] for value in values_by_id.values()])


def test_delta_matrix_returns_newest_row_of_each_id(tmp_path):
    DeltaMatrix.write(tmp_path / "base", "x", [create_block({0: 1, 2: 2}), create_block({3: 3})])
    DeltaMatrix.write(tmp_path / "first", "x", [create_block({2: 7, 6: 8})], tmp_path / "base")
    DeltaMatrix.write(tmp_path / "second", "x", [create_block({6: 9})], tmp_path / "first")
    assert DeltaMatrix(tmp_path / "second", "x")[np.arange(7)].ravel().tolist() == [1, 0, 7, 3, 0, 0, 9]


def test_delta_ragged_array_returns_newest_list_of_each_id(tmp_path):
    def write_and_read(name, lists_by_id, base_directory=None):
        shard_directory = tmp_path / f"{name}-shard"
        items = np.concatenate(list(lists_by_id.values())).astype(int)
        sizes = list(map(len, lists_by_id.values()))
        save_arrays(shard_directory, create_shard_block(list(lists_by_id), items=items, sizes=sizes))
        DeltaRaggedArray.write(tmp_path / name, "x", [shard_directory], base_directory)
        stored_items, item_ids = DeltaRaggedArray(tmp_path / name, "x")[np.arange(6)]
        return [stored_items[item_ids == list_id].tolist() for list_id in range(6)]

    assert write_and_read("base", {0: [1, 2], 2: [3], 3: [4]}) == [[1, 2], [], [3], [4], [], []]
    assert write_and_read("first", {2: [5, 6], 5: [7]}, tmp_path / "base") == [[1, 2], [], [5, 6], [4], [], [7]]
    assert write_and_read("second", {0: [], 5: [8]}, tmp_path / "first") == [[], [], [5, 6], [4], [], [8]]
