from tejun import sdk


class AcmeModel(sdk.Model):
    KEY_VARIABLE = "ACME_TOKEN"
    URL_VARIABLE = "ACME_BASE_URL"
    DEFAULT_URL = "https://api.acme.example"
    NAME_PREFIXES = ("roadrunner-",)

    def start_conversation(self, request):
        if request.tools:
            raise sdk.PermanentError("Acme's models call no tools")
        turns = [{"role": each.role, "text": each.text} for each in request.messages]
        return {"model": self.name, "system": request.system_with_schema(), "turns": turns}

    def reply(self, conversation):
        turn = self.post(f"{self.base_url}/complete", conversation, lambda body: body["turn"])
        conversation["turns"].append(turn)
        return sdk.Reply(turn["text"], calls=[])

    def count_tokens(self, body):
        return body["tokens_in"], body["tokens_out"]
