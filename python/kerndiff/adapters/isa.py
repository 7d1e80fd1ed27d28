"""The option `isa`: the variables that cap the instruction set which a library picks code for."""

from kerndiff.options import Options

ISAS = ("sse41", "avx", "avx2", "avx512")
VALUES = {
    "ATEN_CPU_CAPABILITY": ("default", "default", "avx2", "avx512"),
    "ONEDNN_MAX_CPU_ISA": ("SSE41", "AVX", "AVX2", "AVX512_CORE"),
    "MKL_ENABLE_INSTRUCTIONS": ("SSE4_2", "AVX", "AVX2", "AVX512"),
    "XLA_FLAGS": tuple(f"--xla_cpu_max_isa={isa}" for isa in ("SSE4_2", "AVX", "AVX2", "AVX512")),
}


def isa_preamble(options: Options, *variables: str) -> str:
    """The lines that go before the library's import."""
    isa = options.choice("isa", ("best", *ISAS), "best")
    if isa == "best":
        return ""
    settings = (f'os.environ["{name}"] = "{VALUES[name][ISAS.index(isa)]}"\n' for name in variables)
    return f"import os\n\n{''.join(settings)}"
