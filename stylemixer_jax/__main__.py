from stylemixer_jax.cli import main

raise SystemExit(main())
