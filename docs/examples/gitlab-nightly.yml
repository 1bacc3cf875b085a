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
  # The cache carries the figures of the earlier nights.
  cache: { key: quorum-lab-baseline, paths: [history], when: always }
  script:
    - npm ci
    - status=0
    - npx --no quorum-lab report runs || status=$?
    # The first night has nothing to be compared with, and exits with 3.
    - if [ -d history ]; then excused=0; else excused=3; fi
    - npx --no quorum-lab trend runs --history history --out trend || { code=$?; [ "$code" -eq "$excused" ] || status=$code; }
    - exit "$status"
  artifacts:
    when: always
    # A runner may drop its cache, and the history can then be put back from here.
    paths: [runs, trend, history]
    reports: { junit: runs/junit.xml }
