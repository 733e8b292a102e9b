# A patch for Argo CD's ConfigMap argocd-cm. docs/custom-resources.md says how to apply it.
data:
  resource.customizations: |
    "clusterops.io/*": &clusterops
      health.lua: |
        local status = obj.status or {}
        local words = { Ready = "Healthy", Reconciling = "Progressing", Stalled = "Degraded" }

        local function health(state, reason, message)
          local waitsForPerson = status.phase == "Paused" or reason == "AwaitingApproval"
          local word = (state == "Reconciling" and waitsForPerson) and "Suspended" or words[state]
          return { status = word, message = message }
        end

        if status.observedGeneration ~= nil then
          if status.observedGeneration == obj.metadata.generation then
            for _, condition in ipairs(status.standardConditions or status.conditions or {}) do
              if words[condition.type] ~= nil and condition.status == "True" then
                return health(condition.type, condition.reason, condition.message)
              end
            end
          end
          return health("Reconciling", nil, "clusterops has not read this version yet.")
        end

        -- kubean's own definitions allow no such status, so an annotation says what is wrong.
        local note = (obj.metadata.annotations or {})["clusterops.io/status"]
        if note ~= nil then
          return health(note:sub(1, 8) == "Stalled/" and "Stalled" or "Reconciling", nil, note)
        end
        if obj.kind ~= "ClusterOperation" or status.status == "Succeeded" then
          return health("Ready", nil, "")
        end
        return health(status.status == "Failed" and "Stalled" or "Reconciling", nil, status.status or "")
    "kubean.io/*": *clusterops
