"""The readers and writers of data files. `ccm.data.files` picks among them."""
