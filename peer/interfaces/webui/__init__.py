"""The page that `peer ui` opens. `static` is built from `frontend/`."""
