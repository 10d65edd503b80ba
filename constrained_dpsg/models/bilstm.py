"""An encoder with no pretraining: a BiLSTM over subwords that are learnt from the treebank."""

from collections.abc import Sequence

from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from transformers import PreTrainedConfig, PreTrainedTokenizerFast
from transformers.modeling_outputs import BaseModelOutput

from constrained_dpsg.sentence import Sentence

NAME = "bilstm"
_VOCABULARY = 8000
_DROPOUT_FACTOR = 2.5  # with no pretraining, it needs more than a transformer
_END, _MASK = "</s>", "<mask>"


class BiLstmConfig(PreTrainedConfig):
    model_type = NAME

    vocab_size: int = _VOCABULARY
    embedding_size: int = 200
    hidden_size: int = 600  # of both directions together
    layers: int = 3


class BiLstm(nn.Module):
    def __init__(self, config: BiLstmConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.embedding_size)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.dropout = nn.Dropout(0.0)
        self.lstm = nn.LSTM(
            config.embedding_size,
            config.hidden_size // 2,
            config.layers,
            batch_first=True,
            bidirectional=True,
        )

    def set_dropout(self, rate: float) -> None:
        self.dropout.p = self.lstm.dropout = min(rate * _DROPOUT_FACTOR, 0.5)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> BaseModelOutput:
        embedded, lengths = self.dropout(self.embedding(input_ids)), attention_mask.sum(1).cpu()
        packed = pack_padded_sequence(embedded, lengths, batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], True, total_length=input_ids.shape[1])
        return BaseModelOutput(last_hidden_state=states)


def learn_tokenizer(sentences: Sequence[Sentence]) -> PreTrainedTokenizerFast:
    """Over bytes, so that no character is unknown."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=_VOCABULARY,
        min_frequency=3,
        special_tokens=[_END, _MASK],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator((" ".join(each.forms) for each in sentences), trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        f"$A {_END}", special_tokens=[(_END, 0)]
    )
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=_END, mask_token=_MASK)
