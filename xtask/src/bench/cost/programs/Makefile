# Compiles 100 small files again and again.
.PHONY: rounds files
rounds: $(addprefix round,$(shell seq 1000))
round%: ; @$(MAKE) -rsB -j2 files
files: $(patsubst %,unit%.o,$(shell seq 100))
unit%.o: unit.c ; $(CC) -O2 -DNUMBER=$* -c $< -o $@
