# Each target installs what it needs. After the first, plain cargo works too.
.PHONY: demo reactor test test-installed test-mpi bench bench-mpi bench-peers memcheck oracle images \
	lint check-features check-installs setup setup-mpi

# Every feature but `mpi`.
FEATURES = --features _full
# One selection for all commands of `test-mpi`, so that they share their dependencies.
MPI = -p distributed-tests -p example-reactor --features mpi --config profile.dev.package.sundials-ida.opt-level=0
RANKS = 2

# Naming the package spares it the default feature `sparse`, and so faer.
demo: setup
	cargo run --release -p example-gallery --example double_pendulum

# A flame in a cube, on this machine's RANKS. FLAGS="--size 100" goes to the program.
reactor: setup-mpi
	cargo build --release -p example-reactor --features mpi --example reactor
	SECONDS_ALLOWED=86400 scripts/mpiexec.sh $(RANKS) $${CARGO_TARGET_DIR:-target}/release/examples/reactor $(FLAGS)

# The release profile drops SUNDIALS' own error checks and vectorises our kernels, so the tests of
# safety and of equal bits run in that too.
test: setup
	cargo test $(FEATURES)
	cargo test $(FEATURES) --release -p sundials-ida --test hostile --test equal_to_c

# Against conda-forge's SUNDIALS, which needs micromamba. VERSION=7.6 picks another release.
test-installed:
	@scripts/install.sh cc libclang
	scripts/test-installed.sh $(VERSION)

# On 1 to 4 ranks, with the lints of all code that needs MPI.
test-mpi: setup-mpi
	cargo test $(MPI) --test distributed
	cargo test $(MPI) --doc
	cargo clippy $(MPI) --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc $(MPI) -p sundials-ida --no-default-features --no-deps

# ONLY=word runs the rows whose name contains it.
bench: setup
	cargo bench $(FEATURES) --bench speed -- $(ONLY)

# SIZE=60 takes a smaller cube than 100³.
bench-mpi: setup-mpi
	cargo bench -p distributed-tests --features mpi -- $(SIZE)

bench-peers: setup
	benches/peers/run.sh $(ONLY)

# FORM=short runs fewer tests and random sequences.
memcheck: setup
	@scripts/install.sh valgrind
	scripts/memcheck.sh $(FORM)

# Regenerates tests/cases with the real scikits.odes.
oracle: setup
	@scripts/install.sh gfortran
	python3 oracle/regenerate.py

# ONLY=word redraws the pictures whose name contains it.
images: setup
	scripts/draw-images.sh $(ONLY)

lint: setup
	cargo fmt --all --check
	cargo clippy --workspace $(FEATURES) --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps $(FEATURES)
	python3 scripts/check_links.py
	cd tests/beside_cvode && cargo fmt --check
	cd benches/peers && cargo fmt --all --check && cargo clippy --workspace -- -D warnings
	scripts/lint-python.sh

check-features: setup
	cargo clippy --no-default-features --features bundled --all-targets -- -D warnings
	for feature in reference serde sparse tracing; do \
	  cargo clippy --no-default-features --features "bundled $$feature" -- -D warnings || exit 1; \
	done

check-installs: setup
	scripts/check-installs.sh

setup:
	@scripts/install.sh cc cmake libclang

setup-mpi: setup
	@scripts/install.sh mpi
