# PIPELINE DEFINITION
# Name: foxhunt-walk-forward
# Description: Train a DQN and a TFT on walk-forward folds, and compare them with baselines after costs.
# Inputs:
#    data: str
#    device: str [Default: 'cuda']
#    models: str [Default: 'dqn,tft']
#    overrides: str [Default: '']
#    parallel_tasks: int [Default: 1.0]
#    profile: str [Default: 'production']
#    seeds: int [Default: 1.0]
#    symbol: str [Default: '']
# Outputs:
#    Output: str
components:
  comp-compare:
    executorLabel: exec-compare
    inputDefinitions:
      parameters:
        run:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        report:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
      parameters:
        Output:
          parameterType: STRING
  comp-extract:
    executorLabel: exec-extract
    inputDefinitions:
      parameters:
        run:
          parameterType: STRING
  comp-for-loop-1:
    dag:
      tasks:
        train:
          cachingOptions: {}
          componentRef:
            name: comp-train
          inputs:
            parameters:
              shard:
                componentInputParameter: pipelinechannel--split-Output-loop-item
          taskInfo:
            name: train
    inputDefinitions:
      parameters:
        pipelinechannel--split-Output:
          parameterType: LIST
        pipelinechannel--split-Output-loop-item:
          parameterType: STRING
  comp-plan:
    executorLabel: exec-plan
    inputDefinitions:
      parameters:
        data:
          parameterType: STRING
        device:
          parameterType: STRING
        models:
          parameterType: STRING
        overrides:
          parameterType: STRING
        parallel_tasks:
          parameterType: NUMBER_INTEGER
        profile:
          parameterType: STRING
        seeds:
          parameterType: NUMBER_INTEGER
        symbol:
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-split:
    executorLabel: exec-split
    inputDefinitions:
      parameters:
        run:
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
  comp-train:
    executorLabel: exec-train
    inputDefinitions:
      parameters:
        shard:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-compare:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - compare
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef compare(run: str, metrics: dsl.Output[dsl.Metrics], report: dsl.Output[dsl.HTML])\
          \ -> str:\n    \"\"\"Compare the models with the baselines, and return the\
          \ verdict.\"\"\"\n    from foxhunt.stages import pod\n    from foxhunt.workspace\
          \ import Location\n\n    result = pod.compare(run)\n    for model, scores\
          \ in result[\"models\"].items():\n        for name in (\"pnl\", \"sharpe\"\
          , \"trades\"):\n            if scores[name] is not None:\n             \
          \   metrics.log_metric(f\"{model}_{name}\", scores[name])\n    Location.of(report.path).write(Location.of(result[\"\
          report\"]).read())\n    return result[\"verdict\"]\n\n"
        image: foxhunt:0.1.0
    exec-extract:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - extract
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef extract(run: str) -> None:\n    \"\"\"Fill the feature cache.\"\
          \"\"\n    from foxhunt.stages import pod\n\n    pod.extract(run)\n\n"
        image: foxhunt:0.1.0
    exec-plan:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - plan
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef plan(\n    data: str, symbol: str, models: str, profile: str,\
          \ seeds: int, parallel_tasks: int, overrides: str, device: str\n) -> str:\n\
          \    \"\"\"Check the parameters, freeze them into a run folder, and return\
          \ its URI.\"\"\"\n    import shlex\n\n    from foxhunt.config import load_config,\
          \ parse_settings\n    from foxhunt.stages import pod\n    from foxhunt.workspace\
          \ import Workspace\n\n    form = {\n        \"data.symbol\": symbol or None,\n\
          \        \"models\": models,\n        \"seeds\": seeds,\n        \"shards\"\
          : parallel_tasks,\n        \"gpu.device\": device,\n    }\n    config =\
          \ load_config(profile, settings=form | parse_settings(shlex.split(overrides)))\n\
          \    return pod.plan(data.splitlines(), config, Workspace.at())\n\n"
        image: foxhunt:0.1.0
    exec-split:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - split
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef split(run: str) -> list[str]:\n    \"\"\"Cut the folds, and return\
          \ the shards to train, each as RUN#NUMBER.\"\"\"\n    from foxhunt.stages\
          \ import pod\n\n    # kfp.local gives the loop's item to every input that\
          \ comes from an earlier task, so the item has to say it all.\n    return\
          \ [f\"{run}#{shard}\" for shard in pod.split(run)]\n\n"
        image: foxhunt:0.1.0
    exec-train:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train(shard: str) -> None:\n    \"\"\"Train one model on one\
          \ shard of the folds.\"\"\"\n    from foxhunt.stages import pod\n\n    run,\
          \ _, number = shard.rpartition(\"#\")\n    pod.train(run, int(number))\n\
          \n"
        image: foxhunt:0.1.0
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
pipelineInfo:
  description: Train a DQN and a TFT on walk-forward folds, and compare them with
    baselines after costs.
  name: foxhunt-walk-forward
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: compare
    tasks:
      compare:
        cachingOptions: {}
        componentRef:
          name: comp-compare
        dependentTasks:
        - for-loop-1
        - plan
        inputs:
          parameters:
            run:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: plan
        taskInfo:
          name: compare
      extract:
        cachingOptions: {}
        componentRef:
          name: comp-extract
        dependentTasks:
        - plan
        inputs:
          parameters:
            run:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: plan
        taskInfo:
          name: extract
      for-loop-1:
        componentRef:
          name: comp-for-loop-1
        dependentTasks:
        - split
        inputs:
          parameters:
            pipelinechannel--split-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: split
        parameterIterator:
          itemInput: pipelinechannel--split-Output-loop-item
          items:
            inputParameter: pipelinechannel--split-Output
        taskInfo:
          name: for-loop-1
      plan:
        cachingOptions: {}
        componentRef:
          name: comp-plan
        inputs:
          parameters:
            data:
              componentInputParameter: data
            device:
              componentInputParameter: device
            models:
              componentInputParameter: models
            overrides:
              componentInputParameter: overrides
            parallel_tasks:
              componentInputParameter: parallel_tasks
            profile:
              componentInputParameter: profile
            seeds:
              componentInputParameter: seeds
            symbol:
              componentInputParameter: symbol
        taskInfo:
          name: plan
      split:
        cachingOptions: {}
        componentRef:
          name: comp-split
        dependentTasks:
        - extract
        - plan
        inputs:
          parameters:
            run:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: plan
        taskInfo:
          name: split
  inputDefinitions:
    parameters:
      data:
        description: The URI of a file, folder or glob of market data. Put several
          on lines of their own.
        parameterType: STRING
      device:
        defaultValue: cuda
        description: With cuda, a training task fails if it gets no GPU. cpu is for
          tests.
        isOptional: true
        parameterType: STRING
      models:
        defaultValue: dqn,tft
        description: The learners to train, with commas between them. The baselines
          always run.
        isOptional: true
        parameterType: STRING
      overrides:
        defaultValue: ''
        description: Settings with spaces between them, such as tft.epochs=3 folds.count=8.
        isOptional: true
        parameterType: STRING
      parallel_tasks:
        defaultValue: 1.0
        description: Into how many GPU tasks each learner's folds are divided.
        isOptional: true
        parameterType: NUMBER_INTEGER
      profile:
        defaultValue: production
        description: smoketest, localdev or production.
        isOptional: true
        parameterType: STRING
      seeds:
        defaultValue: 1.0
        description: How many seeds each learner is trained with.
        isOptional: true
        parameterType: NUMBER_INTEGER
      symbol:
        defaultValue: ''
        description: The instrument to read, such as ES. Leave it empty if the data
          holds only one.
        isOptional: true
        parameterType: STRING
  outputDefinitions:
    parameters:
      Output:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-compare:
          configMapAsEnv:
          - configMapName: foxhunt
            configMapNameParameter:
              runtimeValue:
                constant: foxhunt
            keyToEnv:
            - configMapKey: FOXHUNT_WORKSPACE
              envVar: FOXHUNT_WORKSPACE
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ENDPOINT_URL
              secretKey: AWS_ENDPOINT_URL
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: true
            secretName: foxhunt
            secretNameParameter:
              runtimeValue:
                constant: foxhunt
        exec-extract:
          configMapAsEnv:
          - configMapName: foxhunt
            configMapNameParameter:
              runtimeValue:
                constant: foxhunt
            keyToEnv:
            - configMapKey: FOXHUNT_WORKSPACE
              envVar: FOXHUNT_WORKSPACE
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ENDPOINT_URL
              secretKey: AWS_ENDPOINT_URL
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: true
            secretName: foxhunt
            secretNameParameter:
              runtimeValue:
                constant: foxhunt
        exec-plan:
          configMapAsEnv:
          - configMapName: foxhunt
            configMapNameParameter:
              runtimeValue:
                constant: foxhunt
            keyToEnv:
            - configMapKey: FOXHUNT_WORKSPACE
              envVar: FOXHUNT_WORKSPACE
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ENDPOINT_URL
              secretKey: AWS_ENDPOINT_URL
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: true
            secretName: foxhunt
            secretNameParameter:
              runtimeValue:
                constant: foxhunt
        exec-split:
          configMapAsEnv:
          - configMapName: foxhunt
            configMapNameParameter:
              runtimeValue:
                constant: foxhunt
            keyToEnv:
            - configMapKey: FOXHUNT_WORKSPACE
              envVar: FOXHUNT_WORKSPACE
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ENDPOINT_URL
              secretKey: AWS_ENDPOINT_URL
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: true
            secretName: foxhunt
            secretNameParameter:
              runtimeValue:
                constant: foxhunt
        exec-train:
          configMapAsEnv:
          - configMapName: foxhunt
            configMapNameParameter:
              runtimeValue:
                constant: foxhunt
            keyToEnv:
            - configMapKey: FOXHUNT_WORKSPACE
              envVar: FOXHUNT_WORKSPACE
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            optional: false
          nodeSelector:
            labels:
              foxhunt/pool: gpu
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ENDPOINT_URL
              secretKey: AWS_ENDPOINT_URL
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: true
            secretName: foxhunt
            secretNameParameter:
              runtimeValue:
                constant: foxhunt
          tolerations:
          - effect: NoSchedule
            key: nvidia.com/gpu
            operator: Exists
