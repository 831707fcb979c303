"""The names of folders that hold images, and say nothing of them."""

IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages")
