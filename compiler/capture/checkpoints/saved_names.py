"""The names under which transformers saves a model's tensors."""

import sys

import torch


def saved_names(root: torch.nn.Module) -> dict[str, str]:
    """The name in `state_dict()` for each other name that `save_pretrained` writes."""
    modeling = sys.modules.get("transformers.modeling_utils")
    # Before version 5 it saves the state dict as it is.
    if modeling is None or not hasattr(modeling, "revert_weight_conversion"):
        return {}
    found: dict[str, str] = {}
    outer: tuple[str, ...] = ()
    for path, module in root.named_modules():
        prefix = f"{path}." if path else ""
        if not isinstance(module, modeling.PreTrainedModel) or prefix.startswith(outer):
            continue
        outer += (prefix,)
        tensors = {
            name: torch.empty(value.shape, device="meta")
            for name, value in module.state_dict().items()
            if type(value) is torch.Tensor
        }
        names = {id(tensor): name for name, tensor in tensors.items()}
        # A tensor that it splits or joins comes back as a new one.
        for saved, tensor in modeling.revert_weight_conversion(module, dict(tensors)).items():
            if names.get(id(tensor), saved) != saved:
                found[prefix + saved] = prefix + names[id(tensor)]
    return found
