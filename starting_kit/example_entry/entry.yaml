# Tells `fairverify verify` and `fairverify run` how to run your code: offline, in this folder.
format: 1
predict: python predict.py {images} {template} {output}

# Optional:
# requirements: requirements.txt                  # installed first, with the network
# train: python train.py {images} {annotations}   # run with --retrain; writes in this folder
# image: pytorch/pytorch:2.6.0-cuda12.4-cudnn9-runtime
