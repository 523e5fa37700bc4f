# Each target installs what it needs. After the first, plain cargo works too.
.PHONY: demo test test-installed bench bench-peers memcheck oracle images lint check-features check-installs setup

# Naming the package spares it the default feature `sparse`, and so faer.
demo: setup
	cargo run --release -p example-gallery --example double_pendulum

# Both profiles, because SUNDIALS keeps its own error checks in one and drops them in the other.
test: setup
	cargo test --all-features
	cargo test --all-features --release --tests

# Against conda-forge's SUNDIALS, which needs micromamba. VERSION=7.6 picks another release.
test-installed:
	@scripts/install.sh cc libclang
	scripts/test-installed.sh $(VERSION)

# ONLY=word runs the rows whose name contains it.
bench: setup
	cargo bench --all-features --bench speed -- $(ONLY)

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
	cargo clippy --workspace --all-features --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps --all-features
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
