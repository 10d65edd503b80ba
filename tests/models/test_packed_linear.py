import pickle

import torch

from constrained_dpsg.models.packed_linear import pack_linear_layers


def test_packed_layers_follow_their_weights_and_can_be_pickled():
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(24, 40), torch.randn(3, 5, 48)[..., ::2]
    pack_linear_layers(layer)

    def assert_right(layer):
        with torch.inference_mode():
            assert torch.allclose(layer(rows), rows @ layer.weight.T + layer.bias, atol=1e-5)

    assert_right(layer)
    layer.reset_parameters()
    assert_right(layer)
    assert_right(pickle.loads(pickle.dumps(layer)))
    layer.train()(rows).sum().backward()
    torch.optim.AdamW(layer.parameters(), lr=1, fused=True).step()
    assert_right(layer.eval())
