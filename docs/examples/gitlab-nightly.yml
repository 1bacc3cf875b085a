# For .gitlab-ci.yml of a repository that has quorum-lab among its devDependencies, and its scenarios in lab/.
# Start it from a pipeline schedule, or by hand. It needs a runner that allows privileged containers.
.nightly:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"

lab:
  extends: .nightly
  parallel: 2
  # The engine runs inside the job, because the lab reaches its nodes on the engine's own loopback.
  image: docker:dind
  variables:
    DOCKER_HOST: unix:///var/run/docker.sock
  script:
    - dockerd >dockerd.log 2>&1 &
    - apk add --no-cache nodejs npm git && npm ci
    - timeout 60 sh -c 'until docker info >/dev/null 2>&1; do sleep 1; done'
    - >-
      npx --no quorum-lab run failover lab/*.yaml --rabbitmq latest,4.2.5 --repeat 3
      --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --out "runs/$CI_NODE_INDEX"
  artifacts: { when: always, paths: [runs] }

report:
  extends: .nightly
  needs: [lab]
  when: always
  image: node:22
  # The cache carries each night's runs to the next.
  cache: { key: quorum-lab-baseline, paths: [baseline], when: always }
  script:
    - npm ci
    - status=0
    - npx --no quorum-lab report runs || status=$?
    - if [ -d baseline ]; then npx --no quorum-lab compare baseline runs || status=$?; fi
    - rm -rf baseline && cp -r runs baseline
    - exit "$status"
  artifacts:
    when: always
    paths: [runs]
    reports: { junit: runs/junit.xml }
