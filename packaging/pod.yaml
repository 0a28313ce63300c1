# A pod in which a client starts `luaexec serve`, through `kubectl exec -i luaexec --`.
# It meets the `restricted` Pod Security Standard. docs/containers.md says what is enforced there.
apiVersion: v1
kind: Pod
metadata:
  name: luaexec
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  # The pause process is then pid 1, and reaps what a killed server leaves to it.
  shareProcessNamespace: true
  terminationGracePeriodSeconds: 5
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: worker
      # Yours: the project's tools, bash, and the luaexec program on the PATH.
      image: localhost/luaexec-worker
      imagePullPolicy: IfNotPresent
      command: ["tail", "-f", "/dev/null"]
      workingDir: /workspace
      env:
        - name: HOME
          value: /home/worker
        # A volume belongs to root, and luaexec keeps no state in another user's home unless told to.
        - name: XDG_STATE_HOME
          value: /home/worker/.local/state
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: ["ALL"]
      # luaexec gets no cgroup here, so these are the limits that the kernel enforces.
      resources:
        limits:
          cpu: "2"
          memory: 4Gi
      volumeMounts:
        - { name: workspace, mountPath: /workspace }
        - { name: home, mountPath: /home/worker }
        - { name: tmp, mountPath: /tmp }
  volumes:
    - { name: workspace, emptyDir: {} }
    - { name: home, emptyDir: {} }
    - { name: tmp, emptyDir: {} }
