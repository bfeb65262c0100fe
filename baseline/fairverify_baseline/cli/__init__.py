"""The commands. Each imports torch, OpenCV or onnxruntime only once it runs."""
