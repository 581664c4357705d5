# Set the image and the settings, then: kubectl apply -f deploy/kubernetes/
apiVersion: v1
kind: ConfigMap
metadata:
  name: stream-trtd
data:
  STREAM_TRTD_BOOTSTRAP_SERVERS: kafka:9092
  STREAM_TRTD_INPUT_TOPIC: messages
  STREAM_TRTD_OUTPUT_TOPIC: labels
  STREAM_TRTD_METRICS_PORT: "9464"
  STREAM_TRTD_SHUTDOWN_SECONDS: "20"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-trtd
  labels: &labels
    app.kubernetes.io/name: stream-trtd
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  # A change of words, vectors or state format needs every instance stopped: see docs/guides/operate.md.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: *labels
    spec:
      # Longer than STREAM_TRTD_SHUTDOWN_SECONDS.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      # The volume hides the code that the image has compiled, so it is copied there first.
      initContainers:
        - name: compiled-code
          image: &image stream-trtd:0.3.0
          command: [cp, -R, /var/cache/stream-trtd/., /volume]
          resources:
            requests: {cpu: 100m, memory: 32Mi}
            limits: {cpu: "1", memory: 128Mi}
          volumeMounts:
            - {name: cache, mountPath: /volume}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: stream-trtd
          image: *image
          args: [run]
          envFrom:
            - configMapRef: {name: stream-trtd}
            # For STREAM_TRTD_SASL_PASSWORD and the like.
            - secretRef: {name: stream-trtd, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          # Not /healthz, which also fails while a broker or the registry is down: a restart would not help.
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 1536Mi}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/stream-trtd}
          securityContext: *confined
      volumes:
        # Holds NUMBA_CACHE_DIR and HF_HOME, which must be writable. The multilingual model takes 530 MB.
        - name: cache
          emptyDir: {sizeLimit: 2Gi}
---
# For Prometheus only. The page stays on each pod's loopback: kubectl port-forward deploy/stream-trtd 8464
apiVersion: v1
kind: Service
metadata:
  name: stream-trtd
  labels:
    app.kubernetes.io/name: stream-trtd
spec:
  clusterIP: None
  # A pod that is not ready is the one most worth scraping.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: stream-trtd
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stream-trtd
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: stream-trtd
