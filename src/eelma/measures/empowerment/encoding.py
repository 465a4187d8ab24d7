"""The encoders that the settings ask for. Only a pretrained one imports PyTorch."""

from eelma.measures.empowerment.base import Arrays
from eelma.measures.empowerment.folds import FOLDS
from eelma.measures.settings import Settings
from eelma.text.encoders.base import Encoder
from eelma.text.encoders.lexical import LexicalEncoder


def restored(settings: Settings, arrays: Arrays, device: str) -> list[Encoder]:
    """Those of a saved estimator: one, or with LoRA one for each fold."""
    if settings.encoder is None or settings.encoder == "lexical":
        return [LexicalEncoder()]
    import torch

    from eelma.measures.empowerment import lora
    from eelma.text.encoders.pins import Pins
    from eelma.text.encoders.pretrained import PretrainedEncoder

    def tensors(prefix: str) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(array) for name, array in arrays.items() if name.startswith(prefix)}

    encoder = PretrainedEncoder(settings.encoder, device=device, revision=settings.encoder_revision)
    if not settings.lora_updates:
        encoder.pins = Pins.from_tensors(tensors("pins."))
        return [encoder]
    adapters = (tensors(f"lora{fold}.") for fold in range(FOLDS))
    return [lora.restore(encoder, {k.partition(".")[2]: v for k, v in own.items()}) for own in adapters]
