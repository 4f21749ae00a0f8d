PYTHONPATH=$MOLECULE_PROJECT_DIRECTORY/inventory/lab python - <<'END'
from pathlib import Path
from make_payload import make_container, make_gpu_library

make_gpu_library(Path("build/sm_86/libtcnn.so"), make_container("encode", cubins=[86], ptx=86, isa=74))
make_gpu_library(Path("build/sm_87/libtcnn.so"), make_container("encode", cubins=[87]))
END
jetprov apply inventory.yml -e built_for=sm_86 --json >refused.json || [ $? = 1 ]
