from tejun import sdk


def verify(proof: str, secret: str, request: sdk.TriggerRequest) -> bool:
    return sdk.same_text(proof, "v1=" + sdk.body_hmac(secret, request).hex())


ACME = sdk.SignatureScheme("X-Acme-Signature", "signed by Acme", verify)
