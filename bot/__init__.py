"""Dr. PTE tells a reviewer what a pull request did to ExecuTorch's backend suite."""
