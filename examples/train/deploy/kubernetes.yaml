# Runs the image of the Dockerfile as four ranks, one in each pod:
#
#   IMAGE=… TOKEN=$(openssl rand -hex 16 | base64) envsubst <kubernetes.yaml | kubectl apply -f -

apiVersion: v1
kind: Secret
metadata:
  name: train
data:
  token: ${TOKEN} # not base64 as it stands, so no job can run with a secret that is public
---
# Gives pod 0 the name train-0.train.
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: train
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 0 # the others end when one rank fails, so a new pod would wait alone
  template:
    metadata:
      labels:
        app: train
    spec:
      subdomain: train
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: train
          image: ${IMAGE}
          env:
            - name: TUTTI_SIZE
              value: "4" # as completions and parallelism
            - name: TUTTI_ADDR
              value: train-0.train:7400
            - name: TUTTI_TOKEN
              valueFrom:
                secretKeyRef:
                  name: train
                  key: token
          resources:
            requests:
              cpu: "1"
              memory: 256Mi
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
