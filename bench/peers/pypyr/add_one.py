def run_step(context):
    context[context["out"]] = context.get_formatted("x") + 1
    if "last" in context:
        print("total:", context[context["out"]])
