"""``convert(parameters="all")``: any parameter of any module becomes Bayesian."""

import copy
import pickle

import pytest
import torch
from small_problems import SAMPLINGS, train
from torch import nn
from torch.testing import assert_close

import bbb

pytestmark = pytest.mark.filterwarnings("error:These stay ordinary")
TOKENS = torch.arange(24).view(4, 6) % 7


class Reader(nn.Module):
    def __init__(self, recurrent=nn.LSTM):
        super().__init__()
        self.embedding, self.head = nn.Embedding(7, 5), nn.Linear(5, 7)
        self.recurrent = recurrent(5, 5, num_layers=2, batch_first=True)
        self.head.weight, self.values = self.embedding.weight, nn.Parameter(torch.ones(5))

    def forward(self, tokens):
        return self.head(self.recurrent(self.embedding(tokens))[0][:, -1] * self.values)


def hugging_face(name, **options):
    import transformers

    sizes = {
        "vocab_size": 7,
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    kind = getattr(transformers, name)
    return kind(kind.config_class(**sizes, **options))


MODELS = {
    "LSTM": (Reader, TOKENS),
    "GRU": (lambda: Reader(nn.GRU), TOKENS),
    "attention": (lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), torch.ones(2, 3, 4).cumsum(2)),
    "convolutions": (
        lambda: nn.Sequential(nn.Conv3d(1, 2, 2), nn.ConvTranspose3d(2, 1, 2), nn.PReLU()),
        torch.ones(2, 1, 3, 3, 3),
    ),
    "BERT": (lambda: hugging_face("BertForSequenceClassification"), TOKENS),
    "GPT-2": (lambda: hugging_face("GPT2LMHeadModel", bos_token_id=0, eos_token_id=0), TOKENS),
}


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("name", MODELS)
def test_every_parameter_is_drawn_and_the_output_is_kept_there_and_back(name, sampling):
    build, x = MODELS[name]
    with bbb.seeded(0):
        model = build().eval()
    expected = bbb.sample_outputs(model, x, 1)
    converted = bbb.convert(model, init_sigma=1e-9, pretrained=False, parameters="all", sampling=sampling)
    assert sum(q.mu.numel() for q in bbb.posteriors(converted)) == sum(p.numel() for p in model.parameters())
    assert len(list(converted.parameters())) == 2 * len(list(model.parameters()))
    converted(x)  # a graph that a careless module would keep
    back = bbb.to_ordinary(converted)
    for version in converted, copy.deepcopy(converted), back:
        assert_close(bbb.sample_outputs(version, x, 1), expected, atol=1e-5, rtol=1e-4)
    assert_close(back.state_dict(), model.state_dict())
    assert [*map(type, back.modules())] == [*map(type, model.modules())]


@pytest.mark.parametrize("fused", [False, True])
def test_a_recurrent_network_learns_and_each_posterior_hears_from_the_data(fused):
    with bbb.seeded(0):
        model = bbb.convert(Reader(), pretrained=False, parameters="all")
    data = TOKENS, TOKENS[:, -1]
    history = train(model, data, 40, lr=0.05, kl_scale=0.0, validation=data, fused=fused)
    assert history["val_error"][-1] == 0 and all(parameter.grad.any() for parameter in model.parameters())
    assert bbb.sample_outputs(model, TOKENS).std(0).min() > 0


@pytest.mark.filterwarnings("ignore:`gradient_checkpointing_enable` is deprecated")
def test_a_hugging_face_model_trains_on_its_own_kind_of_batch_with_gradient_checkpointing():
    with bbb.seeded(0):
        model = bbb.convert(
            hugging_face("BertForSequenceClassification"), pretrained=False, parameters="all", init_sigma=1e-3
        )
    model.gradient_checkpointing_enable()
    data = {"input_ids": TOKENS, "attention_mask": torch.ones_like(TOKENS)}, TOKENS[:, 0] % 2
    assert train(model, data, 30, lr=0.02, kl_scale=0.0, validation=data, fused=None)["val_error"][-1] == 0


def test_the_copy_is_an_ordinary_module():
    model = bbb.convert(Reader(), pretrained=False, parameters="all", init_sigma=0.1)
    assert model.head.posteriors.weight is model.embedding.posteriors.weight and isinstance(model.recurrent, nn.LSTM)
    loaded = bbb.convert(Reader(), pretrained=False, parameters="all")
    loaded.load_state_dict(model.state_dict())
    for other in loaded, pickle.loads(pickle.dumps(model)), copy.deepcopy(model).double().float():
        outputs = []
        for version in model, other:
            with bbb.seeded(0):
                outputs.append(version(TOKENS))
        assert torch.equal(*outputs)
    with pytest.raises(AttributeError, match=r"set posteriors\.values\.mu instead"):
        model.values = torch.zeros(5)


def test_a_padding_row_stays_zero():
    model = bbb.convert(nn.Embedding(3, 2, padding_idx=1), pretrained=False, parameters="all", init_sigma=1.0)
    assert model(torch.arange(3)).any(1).tolist() == [True, False, True]


def test_what_is_frozen_or_skipped_stays_ordinary_with_all_that_is_tied_to_it():
    model = Reader()
    model.values.requires_grad_(False)
    with pytest.warns(UserWarning, match="the model itself: it is frozen\n  head: it is tied to a weight that stays"):
        converted = bbb.convert(model, pretrained=False, parameters="all", skip="embedding")
    assert converted.head.weight is converted.embedding.weight and len(bbb.posteriors(converted)) == 8 + 1
