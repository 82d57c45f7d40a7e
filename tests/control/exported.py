"""Running a controller's exported C: on this computer, and on a simulated ATmega328P."""

import re
import subprocess

import numpy as np

import fistool
from tests.codegen.targets import STRICT, run

_FILTER = """
#include <stdio.h>
#include "model.h"
int main(void) {
    NUMBER sample[2], control;
    model_state state;
    model_reset(&state);
    while (fread(sample, sizeof sample, 1, stdin)) {
        control = model_step(&state, sample[0], sample[1]);
        fwrite(&control, sizeof control, 1, stdout);
    }
    return 0;
}
"""

#: Prints each step's control signal and microseconds in hexadecimal. The simulator stops when the processor sleeps.
_FIRMWARE = """
#include <avr/io.h>
#include <avr/pgmspace.h>
#include "model.h"
static const float samples[][2] PROGMEM = {SAMPLES};
static void put(char letter) { while (!(UCSR0A & _BV(UDRE0))) {} UDR0 = letter; }
int main(void) {
    float sample[2], found[2];
    model_state state;
    model_reset(&state);
    UCSR0B = _BV(TXEN0);
    TCCR1B = _BV(CS11) | _BV(CS10); /* a tick is 64 cycles, or 4 microseconds */
    for (unsigned k = 0; k < sizeof samples / sizeof *samples; k++) {
        memcpy_P(sample, samples[k], sizeof sample);
        unsigned start = TCNT1;
        found[0] = model_step(&state, sample[0], sample[1]);
        found[1] = 4.0f * (TCNT1 - start);
        put('<');
        for (unsigned char *byte = (unsigned char *)found; byte < (unsigned char *)(found + 2); byte++) {
            put("0123456789abcdef"[*byte >> 4]);
            put("0123456789abcdef"[*byte & 15]);
        }
        put('>'); put('\\n');
    }
    SMCR = _BV(SE);
    __asm__("cli\\n sleep");
}
"""


def in_python(controller, samples):
    """The control signal for each (reference, measurement)."""
    step = controller.start()
    return np.array([step(*sample) for sample in samples])


def on_host(controller, samples, folder, precision="double", **options):
    fistool.export(controller, folder / "model.c", precision=precision, **options)
    (folder / "main.c").write_text(_FILTER.replace("NUMBER", precision))
    run("gcc", "-std=c99", *STRICT, "-Wdouble-promotion", "main.c", "model.c", "-o", "main", "-lm", cwd=folder)
    dtype = np.float64 if precision == "double" else np.float32
    return np.frombuffer(subprocess.check_output(folder / "main", input=np.asarray(samples, dtype).tobytes()), dtype)


def on_avr(controller, samples, folder, **options):
    """The control signals, and the seconds that each step takes at 16 MHz."""
    fistool.export(controller, folder / "model.c", precision="float", **options)
    rows = ",".join(f"{{{reference!r},{measurement!r}}}" for reference, measurement in np.asarray(samples).tolist())
    (folder / "firmware.c").write_text(_FIRMWARE.replace("SAMPLES", rows))
    build = ["avr-gcc", "-mmcu=atmega328p", "-Os", "-std=gnu99", "firmware.c", "model.c", "-o", "firmware.elf", "-lm"]
    run(*build, cwd=folder)
    done = run("simavr", "-m", "atmega328p", "-f", "16000000", "firmware.elf", cwd=folder, timeout=120)
    data = bytes.fromhex("".join(re.findall("<([0-9a-f]+)>", done.stdout + done.stderr)))
    controls, microseconds = np.frombuffer(data, np.float32).reshape(len(samples), 2).T
    return controls, microseconds / 1e6
