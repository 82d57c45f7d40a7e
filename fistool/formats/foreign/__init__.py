"""Systems of other programs: fuzzylite's FLL, and the FCL of IEC 61131-7."""
