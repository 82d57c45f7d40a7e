"""Running an exported lookup table: on this computer under the sanitisers, and on a simulated ATmega328P."""

import re
import subprocess
from pathlib import Path

import numpy as np

import fistool
from tests.codegen.targets import STRICT, run

SANITISED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

_FILTER = """
#include <stdio.h>
#include "model.h"
int main(void) {
    NUMBER inputs[MODEL_NUM_INPUTS], outputs[MODEL_NUM_OUTPUTS + 1] = {0};
    while (fread(inputs, sizeof inputs, 1, stdin)) {
        outputs[MODEL_NUM_OUTPUTS] = (NUMBER)model_evaluate(inputs, outputs);
        fwrite(outputs, sizeof outputs, 1, stdout);
    }
    return 0;
}
"""

#: Prints each call's outputs, status and cycles in hexadecimal. The simulator stops when the processor sleeps.
_FIRMWARE = """
#include <avr/io.h>
#include <avr/pgmspace.h>
#include "model.h"
static const NUMBER rows[][MODEL_NUM_INPUTS] PROGMEM = {ROWS};
static void put(char letter) { while (!(UCSR0A & _BV(UDRE0))) {} UDR0 = letter; }
static void show(const void *from, unsigned size) {
    for (const unsigned char *byte = from; size--; byte++) {
        put("0123456789abcdef"[*byte >> 4]);
        put("0123456789abcdef"[*byte & 15]);
    }
}
int main(void) {
    NUMBER inputs[MODEL_NUM_INPUTS], outputs[MODEL_NUM_OUTPUTS + 2] = {0};
    UCSR0B = _BV(TXEN0);
    TCCR1B = _BV(CS10);
    for (unsigned r = 0; r < sizeof rows / sizeof *rows; r++) {
        memcpy_P(inputs, rows[r], sizeof inputs);
        unsigned start = TCNT1;
        int status = model_evaluate(inputs, outputs);
        outputs[MODEL_NUM_OUTPUTS + 1] = TCNT1 - start;
        outputs[MODEL_NUM_OUTPUTS] = status;
        put('<'); show(outputs, sizeof outputs); put('>'); put('\\n');
    }
    SMCR = _BV(SE);
    __asm__("cli\\n sleep");
}
"""


class Table:
    """An exported table, which knows of itself only what its header says."""

    def __init__(self, folder, fis, precision="int16", **options):
        self.folder, self.fis, self.dtype = Path(folder), fis, np.dtype({"float": "f4"}.get(precision, precision))
        self._number = "int16_t" if precision == "int16" else precision
        _, header = fistool.export(fis, self.folder / "model.c", precision=precision, **options)
        self.header, self._flags = header.read_text(encoding="utf-8"), None
        self.worst = np.array(re.findall(r"the worst found is (\S+)", self.header), dtype=float)
        self.rms = np.array(re.findall(r"; RMS (\S+)", self.header), dtype=float)

    def _constants(self, kind, side):
        found = re.findall(rf"#define MODEL_{kind}_{side}_\w+ \((.*)\)", self.header)
        return np.array(found or [kind == "SCALE"], dtype=float)

    def stored(self, rows):
        """Inputs as the function takes them."""
        rows = (np.array(rows, dtype=float) - self._constants("OFFSET", "INPUT")) * self._constants("SCALE", "INPUT")
        return (np.clip(np.rint(rows), -(2**15), 2**15 - 1) if self.dtype == np.int16 else rows).astype(self.dtype)

    def values(self, outputs):
        return outputs / self._constants("SCALE", "OUTPUT") + self._constants("OFFSET", "OUTPUT")

    def on_host(self, stored, flags=("-O0",)):
        """(outputs as stored, statuses)."""
        if flags != self._flags:
            (self.folder / "main.c").write_text(_FILTER.replace("NUMBER", self._number))
            run("gcc", "-std=c99", *STRICT, "-Wconversion", *flags, "main.c", "model.c", "-o", "main", cwd=self.folder)
            self._flags = flags
        data = subprocess.check_output(self.folder / "main", input=np.asarray(stored, self.dtype).tobytes())
        found = np.frombuffer(data, self.dtype).reshape(len(stored), -1)
        return found[:, :-1], found[:, -1].astype(int)

    def __call__(self, rows):
        """(outputs, statuses), in the system's units."""
        outputs, statuses = self.on_host(self.stored(rows))
        return self.values(outputs), statuses

    def on_avr(self, stored):
        """(outputs as stored, statuses, cycles), and the bytes of flash in a program that only calls it."""
        build = ["avr-gcc", "-mmcu=atmega328p", "-Os"]
        run(*build, "-std=c99", *STRICT, "-c", "model.c", cwd=self.folder)
        run(*build, "-Wl,--defsym=main=model_evaluate", "model.o", "-o", "bare.elf", cwd=self.folder)
        flash = sum(map(int, run("avr-size", "bare.elf", cwd=self.folder).stdout.split()[6:8]))
        rows = ",".join(f"{{{','.join(map(str, row))}}}" for row in stored.tolist())
        (self.folder / "firmware.c").write_text(_FIRMWARE.replace("NUMBER", self._number).replace("ROWS", rows))
        run(*build, "-std=gnu99", "firmware.c", "model.o", "-o", "firmware.elf", cwd=self.folder)
        done = run("simavr", "-m", "atmega328p", "-f", "16000000", "firmware.elf", cwd=self.folder, timeout=120)
        data = bytes.fromhex("".join(re.findall("<([0-9a-f]+)>", done.stdout + done.stderr)))
        found = np.frombuffer(data, self.dtype).reshape(len(stored), -1)
        return (found[:, :-2], found[:, -2].astype(int), found[:, -1].astype(int)), flash


def every_count(inputs, others):
    """Rows in which one input takes every int16, while the rest take each of `others`."""
    counts = np.arange(-(2**15), 2**15)
    rows = np.empty((inputs, len(others), len(counts), inputs), dtype=np.int16)
    rows[...] = np.reshape(others, (-1, 1, 1))
    for at in range(inputs):
        rows[at, :, :, at] = counts
    return rows.reshape(-1, inputs)
