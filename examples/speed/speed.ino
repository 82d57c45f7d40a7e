// A motor's speed control. Put speed.c and speed.h, which fistool exports, in this folder.
#include "speed.h"

const int TARGET_PIN = A0, TACHOMETER_PIN = A1, MOTOR_PIN = 9;
const unsigned long PERIOD = SPEED_DT * 1e6 + 0.5;  // microseconds

speed_state state;
unsigned long last;

void setup() {
  pinMode(MOTOR_PIN, OUTPUT);
  speed_reset(&state);
  last = micros();
}

void loop() {
  if (micros() - last < PERIOD) return;
  last += PERIOD;
  float reference = analogRead(TARGET_PIN) * (2000.0 / 1023);  // rpm
  float measurement = analogRead(TACHOMETER_PIN) * (3000.0 / 1023);
  float volts = speed_step(&state, reference, measurement);
  analogWrite(MOTOR_PIN, volts * (255 / 12.0) + 0.5);
}
