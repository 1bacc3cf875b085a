# The lab pulls each image through this file, because Compose sends the user's Docker credentials and the API has none.
services:
  image:
    image: ${QUORUM_LAB_IMAGE:?}
    pull_policy: always
