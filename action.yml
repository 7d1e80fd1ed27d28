name: kerndiff
description: Fuzz a neural-network kernel, and fail on a new finding

inputs:
  arguments:
    description: What follows `kerndiff fuzz`. Quotes work as in a shell, and nothing is expanded
    required: true
  seconds:
    description: How long to fuzz each target, unless the arguments give --time
    default: "60"
  name:
    description: Names the cached corpus and the uploaded report; give each use its own
    default: kerndiff

runs:
  using: composite
  steps:
    - name: Install kerndiff
      shell: bash
      run: sh "$GITHUB_ACTION_PATH/packaging/action.sh" install

    - uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/kerndiff-runs/${{ inputs.name }}/corpus
        key: corpus-${{ inputs.name }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: corpus-${{ inputs.name }}-

    - name: Fuzz
      shell: bash
      run: sh "$GITHUB_ACTION_PATH/packaging/action.sh" fuzz
      env:
        FUZZ_ARGUMENTS: ${{ inputs.arguments }}
        FUZZ_SECONDS: ${{ inputs.seconds }}
        FUZZ_FOLDER: ${{ runner.temp }}/kerndiff-runs/${{ inputs.name }}

    - uses: actions/cache/save@v4
      if: always()
      with:
        path: ${{ runner.temp }}/kerndiff-runs/${{ inputs.name }}/corpus
        key: corpus-${{ inputs.name }}-${{ github.run_id }}-${{ github.run_attempt }}

    - uses: actions/upload-artifact@v4
      if: always()
      with:
        name: ${{ inputs.name }}
        path: |
          ${{ runner.temp }}/kerndiff-runs/${{ inputs.name }}/report.*
          ${{ runner.temp }}/kerndiff-runs/${{ inputs.name }}/corpus/findings
