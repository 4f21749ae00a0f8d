"""Rules about GPU code, the ComputeCache, TensorRT and the DLA."""
