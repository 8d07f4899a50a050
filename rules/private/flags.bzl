"""The build flags that choose which processors a program is built for."""

visibility("//rules/...")

FlagInfo = provider(doc = "A build setting.", fields = {"value": "its value"})

_CUDA_ARCHS = str(Label("//rules:cuda_archs"))
_USES_CUDA = str(Label("//rules/private:uses_cuda"))

def _setting_impl(ctx):
    return [FlagInfo(value = ctx.build_setting_value)]

list_flag = rule(implementation = _setting_impl, build_setting = config.string_list(flag = True))
bool_setting = rule(implementation = _setting_impl, build_setting = config.bool())

def chosen_cuda_archs(flag, attribute):
    """The flag, if it is set, takes the attribute's place."""
    return [] if flag == ["none"] else flag or attribute

def _detect_cuda_impl(settings, attr):
    return {_USES_CUDA: bool(chosen_cuda_archs(settings[_CUDA_ARCHS], attr.cuda_archs))}

# A macro cannot see through a select(), and a plain dependency would install
# CUDA for every model.
detect_cuda = transition(implementation = _detect_cuda_impl, inputs = [_CUDA_ARCHS], outputs = [_USES_CUDA])
