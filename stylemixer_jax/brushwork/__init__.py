"""Real brushwork: refines a draft against its paintings, and enlarges it with their own paint."""
