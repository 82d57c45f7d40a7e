"""Exported C in the places where it is meant to go."""

import re
import runpy
import zlib

import numpy as np
import pytest

import fistool
from tests import systems
from tests.codegen import samples
from tests.codegen.targets import STRICT, assert_agrees, c_functions, exported_files, needs, run

AVR = ["avr-gcc", "-mmcu=atmega328p", "-Os", "-std=c99", *STRICT]

#: Some of Arduino.h's macros, which take common words.
ARDUINO = """
#define min(a, b) ((a) < (b) ? (a) : (b))
#define abs(x) ((x) > 0 ? (x) : -(x))
#define HIGH 1
#define LOW 0
#define INPUT 0
#define OUTPUT 1
"""


@needs("gcc", "g++")
@pytest.mark.parametrize("source_as", [["gcc", "-std=c99"], ["g++", "-std=c++11", "-x", "c++"]])
def test_called_from_cpp_through_the_header(tmp_path, tipper, source_as):
    fistool.export(tipper, tmp_path / "tipper.c")
    (tmp_path / "main.cpp").write_text(f"""
        #include <stdio.h>
        {ARDUINO}
        #include "tipper.h"
        #include "tipper.h"
        int main() {{
            double in[TIPPER_NUM_INPUTS], out[TIPPER_NUM_OUTPUTS];
            in[TIPPER_INPUT_SERVICE] = 2;
            in[TIPPER_INPUT_FOOD] = 1;
            int status = tipper_evaluate(in, out);
            printf("%d %.4f", status & (TIPPER_NO_RULE | TIPPER_OUT_OF_RANGE), out[TIPPER_OUTPUT_TIP]);
        }}""")
    run(*source_as, *STRICT, "-O2", "-c", "tipper.c", cwd=tmp_path)
    run("g++", "-std=c++98", *STRICT, "main.cpp", "tipper.o", "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main").stdout == "0 7.0169"


@needs("gcc")
def test_names_stay_harmless():
    batch = [samples.awkwardly_named(name) for name in ("a*/b", "a??/", "a\\")]
    for fis, function in zip(batch, c_functions(batch), strict=True):
        assert_agrees(fis, function, systems.random_rows(fis, 2))


@needs("gcc")
@pytest.mark.parametrize(
    ("stem", "prefix"),
    [
        ("int", "int"),
        ("2nd try", "fis_2nd_try"),
        ('"a??=\\', "a"),
        ("Régler-v1.2", "regler_v1_2"),
        ("温度", f"fis_{zlib.crc32('温度'.encode()):08x}"),
    ],
)
def test_the_files_name_gives_the_prefix(tmp_path, tipper, stem, prefix):
    source, header = fistool.export(tipper, tmp_path / f"{stem}.c")
    assert f"int {prefix}_evaluate(" in header.read_text()
    run("gcc", "-std=c99", *STRICT, "-fsyntax-only", source, "-x", "c", header)


@needs("gcc")
def test_the_status_tells_of_each_trouble():
    fis = samples.gap()
    (plain,), (strict,) = c_functions([fis]), c_functions([fis], out_of_range="error", no_rule="error")
    assert [plain([x]) for x in (1, 5, 11, 20)] == [([2], 0), ([10], 1), ([9], 2), ([10], 3)]
    np.testing.assert_equal([strict([x]) for x in (5, 11, np.nan)], [([np.nan], status) for status in (1, 2, 4)])


@needs("gcc", "nm")
@pytest.mark.parametrize("precision", ["double", "float"])
def test_no_heap_and_no_state_and_the_header_states_the_memory(tmp_path, precision):
    source, header = fistool.export(samples.grid(3, 5), tmp_path / "grid.c", precision=precision)
    run("gcc", "-std=c99", *STRICT, "-Wdouble-promotion", "-fstack-usage", "-c", source, cwd=tmp_path)
    symbols = [line.split() for line in run("nm", "-S", tmp_path / "grid.o").stdout.splitlines()]
    assert {symbol[-2] for symbol in symbols} <= set("tTrU")  # code and constants
    assert not any("alloc" in symbol[-1] for symbol in symbols)
    assert re.findall("#include .*", source.read_text() + header.read_text()) == ["#include <math.h>"]
    tables, stack = map(int, re.findall(r": (\d+) bytes", header.read_text()))
    assert tables == sum(int(symbol[1], 16) for symbol in symbols if symbol[-2] == "r")
    used = sum(int(line.split()[-2]) for line in (tmp_path / "grid.su").read_text().splitlines())
    assert stack <= used <= stack + 1024  # without optimising, each function has a frame of its own


@needs("cc")
def test_the_examples_pendulum_stays_up_and_moves_alike_under_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(systems.ROOT / "examples" / "closed_loop.py"))
    in_c = example["simulate"](example["control_in_c"])
    assert in_c == pytest.approx(example["angles"], abs=1e-9)
    assert abs(in_c).max() < 1
    assert abs(in_c[-100:]).max() < 0.01


def test_more_rules_make_longer_tables_but_no_more_code():
    def code(fis):
        return exported_files(fis, "grid.c")["grid.c"].rpartition("int grid_evaluate")[2].splitlines()

    large = samples.grid(6, 5)
    assert len(code(large)) == len(code(large.with_rules(large.rules[::100])))
    assert len(exported_files(large, "grid.c")["grid.c"]) < 40 * len(large.rules)


def _firmware(folder, fis, rows, **options):
    """A program for an ATmega328P that sends the outputs' bits for these rows over the serial line."""
    fistool.export(fis, folder / "model.c", **options)
    real = options.get("precision", "double")
    table = ", ".join(f"{{{', '.join(map(repr, row))}}}" for row in rows.tolist())
    (folder / "main.c").write_text(f"""
        #include <avr/io.h>
        #include "model.h"
        static const {real} rows[][MODEL_NUM_INPUTS] = {{{table}}};
        static void send(char c) {{ while (!(UCSR0A & 1 << UDRE0)) {{}} UDR0 = c; }}
        int main(void) {{
            UCSR0B = 1 << TXEN0;
            for (int r = 0; r < {len(rows)}; r++) {{
                union {{ {real} values[MODEL_NUM_OUTPUTS]; unsigned char bytes[4]; }} out;
                model_evaluate(rows[r], out.values);
                send('<');
                for (int n = 0; n < 8; n++) send("0123456789abcdef"[out.bytes[n / 2] >> (n % 2 ? 0 : 4) & 15]);
                send('\\n');
            }}
            __asm__("cli\\n sleep");
        }}""")
    run(*AVR, "-fstack-usage", "-c", "model.c", cwd=folder)
    run(*AVR, "main.c", "model.o", "-o", "main.elf", "-lm", cwd=folder)
    return folder / "main.elf"


@needs("avr-gcc", "avr-size")
@pytest.mark.parametrize("precision", ["double", "float"])
def test_125_rules_fit_an_atmega328p(tmp_path, precision):
    fis = samples.grid(3, 5).with_term("y", "t0", shape="gaussmf", params=(0.2, 0))  # with a tail below 1e-45
    firmware = _firmware(tmp_path, fis, systems.random_rows(fis, 1), precision=precision)
    code, data, zeros = map(int, run("avr-size", firmware).stdout.splitlines()[1].split()[:3])
    stack = sum(int(line.split()[-2]) for line in (tmp_path / "model.su").read_text().splitlines())
    assert code + data < 32768 / 4
    assert data + zeros < 40  # only what main.c has
    assert stack < 2048 / 3


@needs("avr-gcc", "simavr")
@pytest.mark.parametrize(
    "fis", [samples.grid(3, 7), samples.grid(3, 5, lower=(1, 0.2)), *samples.every_feature()[-4:]], ids=lambda _: ""
)
@pytest.mark.filterwarnings("ignore:the system has a gap")
def test_answers_on_a_simulated_atmega328p(tmp_path, fis):
    rows = systems.random_rows(fis, 5)
    done = run("simavr", "-m", "atmega328p", "-f", 16_000_000, _firmware(tmp_path, fis, rows), timeout=60)
    sent = bytes.fromhex("".join(re.findall("<([0-9a-f]{8})", done.stdout + done.stderr)))
    assert np.frombuffer(sent, "<f4") == pytest.approx(fistool.evaluate(fis, rows)[:, 0], abs=1e-4)
