"""From a motor's model to a tuned fuzzy speed controller, and on to the C for the sketch in examples/speed."""

import fistool

# From volts to rpm, with a mechanical and an electrical lag and a slow tachometer.
motor = fistool.Plant("250 / ((0.5s + 1)(0.1s + 1))", delay=0.03)
start = fistool.fuzzy_pid(kp=0.01, ki=0.04, kd=0.0005, dt=0.01, error_range=2000, limits=(0, 12))

# The default cost covers large and small steps, a load, noise, effort, more gain and more delay.
result = fistool.tune(start, motor, reference=2000, duration=6)
print(result)

fistool.plot.response(result).savefig("step_responses.png")
fistool.write(result.controller, "speed.fispid")
fistool.export(result.controller, "speed.c", precision="float")
print("Wrote step_responses.png, speed.fispid, speed.c and speed.h")
